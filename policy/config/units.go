package config

import (
	"errors"
	"strings"
	"time"

	"github.com/docker/go-units"
)

// Duration is a time limit.
type Duration = time.Duration

// ParseDuration reads a time limit such as 90s, 10m or 1h30m. A bare number is
// seconds, as for timeout(1).
func ParseDuration(s string) (Duration, error) {
	if strings.Trim(s, "0123456789.") == "" {
		s += "s"
	}
	d, err := time.ParseDuration(s)
	if err != nil || d < time.Millisecond {
		return 0, errors.New("must be a time above zero, such as 90s, 10m or 1h30m")
	}
	return d, nil
}

// Size is a memory limit in bytes.
type Size int64

func (s Size) String() string { return units.BytesSize(float64(s)) }

// ParseSize reads a memory limit such as 512m, 2GB or 1.5GiB; every unit is a
// power of 1024. Less than 1 MiB is refused, since it means a forgotten unit.
func ParseSize(s string) (Size, error) {
	n, err := units.RAMInBytes(s)
	// The upper bound catches an overflow, which the library does not report.
	if err != nil || n < units.MiB || n > units.PiB {
		return 0, errors.New("must be a size from 1MiB to 1PiB, such as 512m or 2g")
	}
	return Size(n), nil
}
