from flowtool.cli.process import main

main()
