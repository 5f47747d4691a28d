package cli

import (
	"fmt"
	"slices"
	"strings"

	"bulkhead/hostctl/internal/program"
)

// briefing tells the model where it works, and how its work gets back to the user.
func (r *run) briefing() string {
	text := fmt.Sprintf("# Where you work\n\nThe project is at %q in a Linux container. Only the tools of the bulkhead MCP server reach it, "+
		"and they need no approval. Use them for every read, edit and command. Whatever else you are told about a working directory, "+
		"a repository or a read-only sandbox describes another machine, and does not apply.\n\n", r.w.Dir)
	if r.w.Cloned {
		text += fmt.Sprintf("It is a private clone, on the branch %q. Commit your work there. The user reviews it with `hostctl diff`, "+
			"and brings it into their repository with `hostctl take`, uncommitted changes included.", r.w.Branch)
	} else {
		text += "It is the user's own folder, so they see each change at once."
	}
	text += "\n\n" + r.networkBriefing()
	if r.allowPackages {
		return text + "Install system packages with the install_packages tool. sudo does not work.\n"
	}
	return text + "You cannot install system packages. If you need one, tell the user, who can run again with --allow-packages.\n"
}

// announce says where the work happens, and what the lock-down leaves open.
func (r *run) announce(ide string) {
	where := "a private clone on the branch " + program.Printable(r.w.Branch)
	remains := slices.Clone(r.cli.Remains)
	if !r.w.Cloned {
		where = "in place on " + program.Printable(r.w.Source)
		remains = append(remains, "The model changes your folder itself, and its commands can read all of it, .env files included. "+
			"What it leaves in git's hooks, an editor's or an agent's settings, or a build script runs on this machine when you next use them.")
	}
	if r.w.Allowlist == nil && !r.w.Isolated {
		remains = append(remains, "The workspace has no allowlist, so its commands can send the project anywhere.")
	}
	for _, name := range r.userServers {
		remains = append(remains, fmt.Sprintf("Your MCP server %q runs outside the workspace, and its tools need no approval.", name))
	}
	if r.cli.Version != r.cli.Tested {
		remains = append(remains, fmt.Sprintf("The lock-down was tested on version %s. This one has the same switches, and may have added more.", r.cli.Tested))
	}
	fmt.Fprintf(r.log, "%s %s works in the workspace %s, %s.\n", r.cli.Title, r.cli.Version, r.w.Name, where)
	if line := r.w.EditorLine(ide); line != "" {
		fmt.Fprintf(r.log, "Open it with: %s\n", line)
	}
	printAllowlist(r.log, r.w)
	fmt.Fprintf(r.log, "Its own tools for files and commands are off, as are your hooks and other MCP servers. What remains:\n  - %s\n\n", strings.Join(remains, "\n  - "))
}

// networkBriefing tells the model what it may reach, and whether it may push.
func (r *run) networkBriefing() string {
	const noPush = "Do not push or open a pull request.\n\n"
	if r.w.Allowlist == nil {
		return noPush
	}
	var text strings.Builder
	policy, _ := r.w.Allowlist.Policy().Load() // Rules that cannot be read allow nothing.
	printPolicy(&text, r.w.Name, policy)
	text.WriteString("Commands already have the proxy's settings. Do not look for a way around a denial: tell the user the line that the result gives. ")
	if len(policy.Credentials) > 0 {
		text.WriteString("Requests to a login's local URL get that login added outside the container. ")
	}
	if policy.PushBranch != "" {
		return text.String() + "You may push your own branch.\n\n"
	}
	return text.String() + noPush
}
