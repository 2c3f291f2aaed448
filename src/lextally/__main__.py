from lextally.cli.main import main

main()
