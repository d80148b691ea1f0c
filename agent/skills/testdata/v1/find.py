import json
import subprocess
import sys

word = json.load(sys.stdin)["word"]
found = subprocess.run(["grep", "-rnIF", "--exclude-dir=.git", "--", word, "."])
sys.exit(found.returncode > 1)
