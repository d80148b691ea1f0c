// Package shell says what a bash command line would run, read and write,
// without running it.
//
// It trusts nothing in the line, and assumes that a program does what its name
// says. It sees through quoting, paths and common wrappers, but not into a
// script file, a Makefile or another language: it reads intent, and only a
// sandbox enforces.
package shell

import (
	"errors"
	"path"
	"slices"
	"strings"
)

// MaxLine is the length in bytes of the longest line that Parse takes.
const MaxLine = 256 << 10

var (
	errTooLong = errors.New("the command is longer than 256 KiB; put the text in a file")
	errTooDeep = errors.New("the command has too many parts, or nests them too deeply, to be checked; split it")
)

// Script is all that a line holds, at any depth and on every branch.
type Script struct {
	Commands  []Command
	Redirects []Redirect
	// Unresolved, if set, says why the words are not all known until the line runs.
	Unresolved string
	// Hidden, if set, says why the line may run programs that are not in Commands.
	Hidden string
	// Recursive says that a function calls itself in a pipe or in the background.
	Recursive bool
}

// Static reports whether the line is known in full.
func (s *Script) Static() bool { return s.Unresolved == "" && s.Hidden == "" }

// Kind is how much is known of a Word.
type Kind int

const (
	Dynamic Kind = iota // it could become any words
	Glob                // it becomes the names of files
	Literal
)

// Word is one word, without its quotes. What is not known stays as written.
type Word struct {
	Text string
	Kind Kind
	// Download names the program, if any, that fetches this word from the network.
	Download string
}

// Assignment gives a variable a value.
type Assignment struct {
	Name  string
	Value Word
}

// Command is one simple command. A wrapper and what it wraps are one each.
type Command struct {
	Env  []Assignment
	Args []Word // none in a bare assignment
	// Source is the command as written, with its wrappers.
	Source string
	// Download names the program, if any, that feeds its input from the network.
	Download string
	// Transparent says that it does nothing but run others, which are also listed.
	Transparent bool
	// Outer is the wrapper that runs it. Delegated says that running what it is
	// given is that wrapper's whole purpose, as with npx, so that to allow the
	// one is to allow the other.
	Outer     *Command
	Delegated bool

	dirs []string
}

// Name returns the program's name without its directory, or "" if there is none.
func (c *Command) Name() string {
	if len(c.Args) == 0 {
		return ""
	}
	name := c.Args[0].Text
	return name[strings.LastIndexByte(name, '/')+1:]
}

// program is the name that can be believed: ./go is not go, but /usr/bin/go is.
func (c *Command) program() string {
	if len(c.Args) == 0 || c.Args[0].Kind != Literal {
		return ""
	}
	if dir, name := path.Split(c.Args[0].Text); dir == "/bin/" || dir == "/usr/bin/" {
		return name
	}
	return c.Args[0].Text
}

// Paths returns each path that a word may name, given the cd commands before it.
// One is absolute, starts with ~, or is relative to where the line starts. The
// last is the path if every cd took effect.
func (c *Command) Paths(w Word) []string { return resolve(c.dirs, w.Text) }

// resolve does not clean, since link/.. is not the directory that holds the link.
func resolve(dirs []string, name string) []string {
	if path.IsAbs(name) || name == "~" || strings.HasPrefix(name, "~/") {
		return []string{name}
	}
	paths := []string{name}
	for _, dir := range dirs {
		paths = append(paths, dir+"/"+name)
	}
	return paths
}

// Redirect is a file that the shell itself opens.
type Redirect struct {
	Paths []string // as from Command.Paths
	Write bool
}

// Parse reads a line of bash. It fails only for one that is too large to check;
// a syntax error is reported in Hidden, beside the commands that precede it.
func Parse(line string) (*Script, error) {
	if len(line) > MaxLine {
		return nil, errTooLong
	}
	var w walker
	w.script(line, scope{})
	return w.finish()
}

// FromArgs is Parse for a program that is started with no shell.
func FromArgs(args []string) (*Script, error) {
	c, size := Command{}, -1
	for _, arg := range args {
		c.Args, size = append(c.Args, Word{Text: arg, Kind: Literal}), size+len(arg)+1
	}
	if size > MaxLine {
		return nil, errTooLong
	}
	c.Source = strings.Join(args, " ")
	var w walker
	w.add(c, scope{})
	return w.finish()
}

// Known reports whether every word of c is a Literal.
func (c *Command) Known() bool {
	return !slices.ContainsFunc(c.Args, func(w Word) bool { return w.Kind != Literal })
}
