import sys

from braffast.cli.main import main

sys.exit(main())
