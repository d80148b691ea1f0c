// Command larb runs a stranger's repository in a sandbox.
package main

import "larb/cmd/internal/app"

func main() { app.Program{}.Main() }
