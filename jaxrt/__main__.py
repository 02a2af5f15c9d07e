import sys

from jaxrt.cli.main import main

sys.exit(main())
