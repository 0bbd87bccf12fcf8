import sys

from bosssched.cli.main import main

sys.exit(main())
