// Command larb-engine is containerd and its shim in one rootless process, and
// the program that pulls and imports images. larb starts it; a person never needs to.
package main

import (
	"encoding/json"
	"fmt"
	"os"

	"larb/images/oci"
	"larb/images/store"
	"larb/runtime/containerd/api"
	"larb/runtime/containerd/engine"
)

func main() {
	if len(os.Args) == 3 && os.Args[1] == store.Command {
		os.Exit(oci.Main(os.Args[2]))
	}
	var launch api.Launch
	if len(os.Args) == 3 && json.Unmarshal([]byte(os.Args[2]), &launch) == nil {
		switch os.Args[1] {
		case api.CommandLaunch:
			os.Exit(engine.Launch(launch))
		case api.CommandServe:
			os.Exit(engine.Serve(launch))
		}
	}
	fmt.Fprintln(os.Stderr, "larb-engine: larb starts this program by itself; see larb engine --help")
	os.Exit(125)
}
