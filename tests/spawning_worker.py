"""The real command line, with a pool that is spawned, as on macOS and Windows."""

from celery.app import defaults

from fitmill.cli.app import main

if __name__ == "__main__":
    defaults.DEFAULTS["worker_pool_start_method"] = "spawn"
    main()
