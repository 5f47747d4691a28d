// Command hostctl makes workspaces for coding agents, through Docker or DevPod,
// and connects clients to the agent in them.
package main

import (
	"os"

	"bulkhead/hostctl/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
