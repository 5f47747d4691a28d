package cli

import (
	"context"

	"github.com/spf13/cobra"
)

type commandParts struct{}

func (a *agent) wireCommands(context.Context) error { return nil }

// adopt hands a client's credential variables to the commands that follow.
func (a *agent) adopt([]string) {}

func sandboxCommands() []*cobra.Command { return nil }
