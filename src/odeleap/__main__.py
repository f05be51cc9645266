from odeleap.cli import main

main()
