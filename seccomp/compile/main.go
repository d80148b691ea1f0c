//go:build libseccomp && cgo

// Command compile turns the allow-lists in this directory into the BPF programs
// that package seccomp embeds. Run it with go generate; it needs cgo and
// libseccomp 2.5 or later, and is no part of the shipped programs.
//
// It trusts libseccomp's call tables. Its output behaves the same whichever
// version compiled it, but need not be the same bytes.
package main

import (
	"encoding/binary"
	"fmt"
	"log"
	"os"
	"path/filepath"

	libseccomp "github.com/seccomp/libseccomp-golang"

	"larb/seccomp"
)

// versionFile records which libseccomp wrote the filters beside it.
const versionFile = "libseccomp-version"

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: compile DIRECTORY")
	}
	if err := generate(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func generate(dir string) error {
	for _, a := range architectures {
		for _, p := range seccomp.Profiles() {
			prog, err := compile(p, a)
			if err != nil {
				return fmt.Errorf("compile %s for %s: %w", p, a.name, err)
			}
			data, err := binary.Append(nil, binary.LittleEndian, prog)
			if err != nil {
				return err
			}
			if err := os.WriteFile(filterPath(dir, p, a), data, 0o644); err != nil {
				return err
			}
		}
	}
	return os.WriteFile(filepath.Join(dir, versionFile), []byte(libraryVersion()), 0o644)
}

func filterPath(dir string, p seccomp.Profile, a architecture) string {
	return filepath.Join(dir, a.name, string(p)+".bpf")
}

func libraryVersion() string {
	major, minor, micro := libseccomp.GetLibraryVersion()
	return fmt.Sprintf("%d.%d.%d\n", major, minor, micro)
}
