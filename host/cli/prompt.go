package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/macp-host/macp-host/internal/plain"
)

func withYes(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolP("yes", "y", false, "approve what is shown, without asking")
	return cmd
}

func atTerminal() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

func (in *invocation) showRequests(who string, requests []string) {
	if len(requests) == 0 {
		fmt.Fprintf(in.progress, "%s asks for nothing more than to read its own messages, keep state and reply.\n", plain.Line(who))
		return
	}
	fmt.Fprintf(in.progress, "%s asks to:\n", plain.Line(who))
	for _, request := range requests {
		fmt.Fprintln(in.progress, "  -", plain.Line(request))
	}
}

// confirm returns nil with --yes, or if the person at the terminal agrees.
func (in *invocation) confirm(question string) error { return in.consent("yes", question) }

// consent is confirm, with another flag in place of --yes.
func (in *invocation) consent(flag, question string) error {
	if in.flag(flag) == "true" {
		return nil
	}
	if !atTerminal() {
		return fmt.Errorf("there is no terminal to ask at; to approve this, add --%s", flag)
	}
	fmt.Fprint(in.progress, question, " [y/N] ")
	// A signal would not end the read itself.
	line := make(chan string, 1)
	go func() {
		text, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		line <- strings.ToLower(strings.TrimSpace(text))
	}()
	select {
	case answer := <-line:
		if answer == "y" || answer == "yes" {
			return nil
		}
		return errors.New("it was not approved, and nothing has changed")
	case <-in.ctx.Done():
		return in.ctx.Err()
	}
}
