// Command bulkhead is the agent: it serves file, git and shell tools over MCP
// from inside a container.
package main

import (
	"os"

	"bulkhead/agent/internal/app/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
