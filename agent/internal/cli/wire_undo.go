package cli

import (
	"context"

	"github.com/spf13/cobra"
)

type undoParts struct{}

func (a *agent) wireUndo(context.Context) error { return nil }

func undoCommands() []*cobra.Command { return nil }
