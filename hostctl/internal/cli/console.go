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
func console(ctx context.Context, trusting bool) workspace.Console {
	_, _, stderr := term.StdStreams() // On Windows, this lets it draw a pull's progress.
	return workspace.Console{Progress: stderr, Ask: func(file string, findings []trust.Finding) bool {
		if !trusting && (!isTerminal(os.Stdin) || !isTerminal(os.Stderr)) {
			return false
		}
		fmt.Fprintf(os.Stderr, "%s has settings that reach this machine:\n", program.Printable(file))
		for _, finding := range findings {
			fmt.Fprintln(os.Stderr, " ", finding)
		}
		return trusting || confirm(ctx, "Trust them?")
	}}
}

func confirm(ctx context.Context, question string) bool {
	fmt.Fprint(os.Stderr, question, " [y/N] ")
	answered := make(chan string, 1)
	// If ctx ends first, the process does too, and this read with it.
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // No answer is a no.
		answered <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answered:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}
