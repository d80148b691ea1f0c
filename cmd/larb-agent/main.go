// Command larb-agent is all of larb's command line. The model SDKs, the MCP SDK and
// the ledger would slow every `larb run`, so only this program links them, and larb
// becomes it for the commands that need them.
package main

import (
	"crypto/rand"

	"github.com/urfave/cli/v2"

	"larb/cmd/internal/app"
	"larb/netproxy/gateway"
	"larb/policy/governor"
	"larb/policy/secret"
	"larb/runtime/launch"
)

func main() { program().Main() }

func program() app.Program {
	return app.Program{
		Commands: []*cli.Command{agentCommand(), spendCommand(), statsCommand(), groundCommand(), hookCommand(), skillCommand(), mcpCommand()},
		Gateway:  openGateway,
	}
}

func openGateway(request *launch.Request) (done func(), err error) {
	ledger, err := governor.Open(request.Own.State)
	if err != nil {
		return nil, request.Refuse(err)
	}
	account := governor.Account{Project: request.Project.Path, Session: rand.Text(), Run: rand.Text(), Limits: request.Config.Limits}
	if request.Gateway, err = gateway.New(request.Config, secret.Process(), ledger, account); err != nil {
		ledger.Close()
		return nil, request.Refuse(err)
	}
	return func() { ledger.Close() }, nil
}
