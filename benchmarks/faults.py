"""The long form of the fault test, on PostgreSQL. It takes about half an hour."""

import os
import tempfile

import fitmill
from benchmarks.cluster import servers
from benchmarks.measure import report
from tests.faults import LEASE, Cluster, run_through_faults


def run():
    os.environ["FITMILL_LEASE_SECONDS"] = str(LEASE)
    with (
        servers() as (redis, postgres),
        tempfile.TemporaryDirectory() as folder,
        fitmill.Client() as client,
        (cluster := Cluster(redis, postgres, folder, seed=1)).stack,
    ):
        dealt, runs, lost = run_through_faults(cluster, client, fault_count=500, run_count=100)
    del os.environ["FITMILL_LEASE_SECONDS"]
    report("faults", dealt.total(), at_least=500)
    report("runs", runs, at_least=100)
    report("stopped workers that exited with an error", sum(map(bool, cluster.exits)), at_most=0)
    causes = "; ".join(f"{each.status}: {each.error}" for each in lost)
    report("runs lost, or unlike the local one", len(lost), at_most=0, note=causes)
