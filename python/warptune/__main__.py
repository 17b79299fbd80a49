from warptune._command import main

main()
