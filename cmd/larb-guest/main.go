// Command larb-guest is process 1 of every sandbox. larb starts it; a person
// never needs to.
package main

import (
	"errors"
	"fmt"
	"os"

	"larb/internal/wire"
	"larb/runtime/console/keeper"
	"larb/runtime/guest"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "larb-guest:", err)
		os.Exit(125)
	}
}

func run(args []string) error {
	switch {
	case len(args) == 2 && args[0] == "dial":
		socket, err := wire.Dial(args[1])
		if err != nil {
			return err
		}
		return guest.Serve(socket)
	case len(args) == 1 && args[0] == keeper.Command:
		return keeper.Serve()
	}
	return errors.New("larb starts this program by itself; see larb --help")
}
