from deedlog_services.cli.main import main

main()
