package cli

import (
	"context"
	"net/http"

	"github.com/spf13/cobra"

	"bulkhead/agent/internal/guard"
)

type watchParts struct{}

func (a *agent) wireWatch(context.Context) error { return nil }

// guardEvent is told of each thing that the memory guard does.
func (a *agent) guardEvent(guard.Event) {}

// pages adds routes, behind the token, to those of the server.
func (a *agent) pages(server http.Handler) http.Handler { return server }

func watchCommands() []*cobra.Command { return nil }
