import sys

from t4tool.cli.main import main

sys.exit(main())
