package cli

import (
	"io"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"bulkhead/test/manual"
)

func newRoot() *cobra.Command { return newApp(io.Discard, io.Discard).rootCommand() }

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	manual.CheckGenerated(t, "../../../docs/reference/hostctl.md", manual.Marker, manual.Commands(newRoot(), &pflag.FlagSet{}))
}

func TestEveryCommandHasAnExample(t *testing.T) { manual.CheckExamples(t, newRoot) }
