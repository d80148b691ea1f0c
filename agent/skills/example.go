package skills

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"larb/internal/problem"
)

const examplePage = `---
name: %s
description: Finds lines in the project's files. Use it when asked where a word occurs.
---

Call the find tool with the word, and report each file and line.
`

const exampleManifest = `version = 1

read = ["**"]             # globs in the project
write = []                # likewise
hosts = []                # HOST[:PORT], *.example.com, or a preset such as @npm
secrets = []              # NAME@HOST: the tool gets a stand-in, and only that host the value
commands = ["python3", "grep"]

[[tools]]
name = "find"
description = "List the lines that hold a word."
command = ["python3", "./find.py"]   # ./ is the skill's directory

[tools.input]
type = "object"
required = ["word"]
properties.word = { type = "string" }
`

const exampleTool = `import json
import subprocess
import sys

word = json.load(sys.stdin)["word"]
found = subprocess.run(["grep", "-rnIF", "--exclude-dir=.git", "--", word, "."])
sys.exit(found.returncode > 1)
`

// Init writes a working skill, named after dir, which must be new or empty.
func Init(dir string) error {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if entries, err := os.ReadDir(dir); len(entries) > 0 || err != nil && !errors.Is(err, os.ErrNotExist) {
		return problem.With(fmt.Errorf("%s is not an empty directory", dir), "name a new one")
	}
	files := tree{
		instructionsFile: {content: fmt.Appendf(nil, examplePage, filepath.Base(absolute))},
		manifestFile:     {content: []byte(exampleManifest)},
		"find.py":        {content: []byte(exampleTool)},
	}
	if err := checkName(filepath.Base(absolute)); err != nil {
		return problem.With(err, "the skill is named after its directory")
	}
	return files.write(dir)
}
