from fitmill.cli.app import main

main()
