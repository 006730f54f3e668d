from fixvote.cli import main

main()
