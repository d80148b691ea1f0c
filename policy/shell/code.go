package shell

import (
	"slices"
	"strings"
)

// Origin is where an interpreter takes its program from.
type Origin int

const (
	NoCode       Origin = iota // it is no interpreter
	FromInput                  // standard input
	FromArgument               // as with sh -c
	FromFile
)

// IsShell reports whether name is that of a command shell.
func IsShell(name string) bool {
	switch name {
	case "sh", "bash", "rbash", "dash", "ash", "zsh", "ksh", "mksh", "fish", "csh", "tcsh":
		return true
	}
	return false
}

// Code says where c takes a program from, and in which word.
func (c *Command) Code() (Origin, Word) {
	if len(c.Args) == 0 {
		return NoCode, Word{}
	}
	args := c.Args[1:]
	var inline, valued string
	switch name := strings.TrimRight(c.Name(), "0123456789."); {
	case name == "eval":
		return FromArgument, join(args)
	case IsShell(name):
		return shellCode(args)
	case name == "source" || c.Name() == ".":
	case name == "python" || name == "pypy":
		inline, valued = "-c -m", "-W -X"
	case name == "perl" || name == "ruby" || name == "lua":
		inline, valued = "-e -E", "-I -r -M"
	case name == "node" || name == "nodejs":
		inline, valued = "-e -p --eval --print", "-r --require"
	case name == "php":
		inline, valued = "-r -f", "-d"
	default:
		return NoCode, Word{}
	}
	flags, rest := options(args, inline+" "+valued)
	if code, ok := find(flags, inline); ok {
		return FromArgument, code
	}
	return fromOperand(flags, rest)
}

func shellCode(args []Word) (Origin, Word) {
	args = slices.Clone(args)
	for i, arg := range args {
		if among(arg.Text, "+o +O +e +x +u +v") {
			args[i].Text = "-" + arg.Text[1:]
		}
	}
	flags, rest := options(args, "-o -O --rcfile --init-file")
	if _, ok := find(flags, "-c"); ok && len(rest) > 0 {
		return FromArgument, rest[0]
	}
	if _, ok := find(flags, "-s"); ok {
		return FromInput, Word{}
	}
	return fromOperand(flags, rest)
}

func fromOperand(flags []Assignment, rest []Word) (Origin, Word) {
	if _, ok := find(flags, "--version --help"); ok {
		return NoCode, Word{}
	}
	if len(rest) == 0 || among(rest[0].Text, "- /dev/stdin /dev/fd/0 /proc/self/fd/0") {
		return FromInput, Word{}
	}
	return FromFile, rest[0]
}
