package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/moby/term"

	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/trust"
	"bulkhead/hostctl/internal/workspace"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(file.Fd()) }

// console shows progress on standard error, and asks about trust if there is a
// terminal to ask on.
func (a *app) console(ctx context.Context, trusting bool) workspace.Console {
	return workspace.Console{Progress: a.progress, Ask: func(file string, findings []trust.Finding) bool {
		if !trusting && (!isTerminal(os.Stdin) || !isTerminal(os.Stderr)) {
			return false
		}
		fmt.Fprintf(a.log, "%s has settings that reach this machine:\n", program.Printable(file))
		for _, finding := range findings {
			fmt.Fprintln(a.log, " ", finding)
		}
		return trusting || confirm(ctx, "Trust them?")
	}}
}

func confirm(ctx context.Context, question string) bool {
	fmt.Fprint(os.Stderr, question, " [y/N] ")
	answered := make(chan string, 1)
	// If ctx ends first, the process exits, so this goroutine does not leak.
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // A failed read counts as no.
		answered <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answered:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}
