from postbox.cli.main import main

main()
