"""python -m momentbounds"""

from momentbounds.cli.app import main

if __name__ == "__main__":
    main()
