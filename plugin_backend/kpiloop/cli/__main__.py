from kpiloop.cli import main

main()
