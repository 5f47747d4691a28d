package cli

import (
	"context"

	"github.com/spf13/cobra"
)

type memoryParts struct{}

func (a *agent) wireMemory(context.Context) error { return nil }

func memoryCommands() []*cobra.Command { return nil }

func runByName([]string) (code int, ok bool) { return 0, false }
