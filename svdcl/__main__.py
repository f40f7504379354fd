from svdcl.cli import main

main()
