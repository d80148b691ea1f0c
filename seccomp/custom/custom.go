// Package custom reads a user's own seccomp profile, in Docker's JSON, into the
// form that an OCI runtime takes.
//
// The file is the user's choice but is checked as if it were not: anything not
// understood is an error, because a dropped rule may be a dropped refusal. Names
// of calls are not checked; a runtime ignores those that it does not know.
package custom

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"larb/internal/problem"
)

const maxSize = 1 << 20

// Read converts the profile at path for a process with no capabilities, on this
// architecture and kernel.
func Read(path string) (*specs.LinuxSeccomp, error) {
	spec, err := read(path)
	if err != nil {
		return nil, problem.With(fmt.Errorf("seccomp profile %s: %w", path, err),
			"give --seccomp a file in Docker's seccomp JSON, or one of default, strict and debug")
	}
	return spec, nil
}

func read(path string) (*specs.LinuxSeccomp, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	p, err := parse(data)
	if err != nil {
		return nil, err
	}
	var system unix.Utsname
	if err := unix.Uname(&system); err != nil {
		return nil, err
	}
	kernel, err := parseVersion(unix.ByteSliceToString(system.Release[:]))
	if err != nil {
		return nil, err
	}
	return p.convert(machine{runtime.GOARCH, kernel})
}

func readFile(path string) ([]byte, error) {
	// O_NONBLOCK, so that opening a FIFO does not wait for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, errors.Unwrap(err) // without the path, which Read adds
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	data, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	if len(data) > maxSize {
		return nil, errors.New("larger than 1 MiB")
	}
	return data, err
}

func parse(data []byte) (profile, error) {
	data = bytes.TrimPrefix(data, []byte("\xef\xbb\xbf"))
	at := func(offset int64, err error) error {
		return fmt.Errorf("line %d: %w", 1+bytes.Count(data[:min(offset, int64(len(data)))], []byte("\n")), err)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	var p profile
	err := decoder.Decode(&p)
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		return p, at(e.Offset, e)
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return p, at(e.Offset, fmt.Errorf("unexpected %s for %q", e.Value, e.Field))
	}
	if errors.Is(err, io.EOF) {
		return p, errors.New("the file is empty")
	}
	if err != nil {
		return p, err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return p, at(decoder.InputOffset(), errors.New("text after the end of the profile"))
	}
	return p, nil
}
