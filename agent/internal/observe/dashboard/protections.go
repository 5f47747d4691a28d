package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/docker/go-units"

	"bulkhead/agent/internal/fs/text"
	"bulkhead/agent/internal/observe/audit"
	"bulkhead/agent/internal/observe/doctor"
	"bulkhead/agent/internal/proc/resources"
)

// protections says what is in force. Unlike doctor it runs no command, which
// would show among the user's jobs.
func (d *Dashboard) protections(ctx context.Context) (list []doctor.Check) {
	add := func(name string, holds bool, ifSo, ifNot string) {
		if !holds {
			ifSo = ifNot
		}
		list = append(list, doctor.Check{Name: name, Holds: holds, Detail: ifSo})
	}
	add("confined file tools", !slices.Contains(d.options.Roots.Dirs(), "/"),
		"File tools work only in "+text.QuoteAll(d.options.Roots.Dirs())+".", "A root is /, so nothing lies outside. Name the project with --root.")

	box := d.options.Sandbox.Status()
	add("command sandbox", box.Enforced,
		"Commands write only to the roots, temporary directories, toolchain caches and --writable. They can read hidden files and use the network.",
		"Commands can write wherever this user can: "+box.Reason+".")
	add("private state", box.Enforced && box.Exposed == "", "Commands cannot read the token, the audit log or the checkpoints.",
		"Commands can reach the state directory, with the token and the audit log: "+cmp.Or(box.Exposed, box.Reason)+".")
	if d.options.Sandbox.Strict() {
		list = append(list, doctor.StrictChecks(box)...)
	}
	list = append(list, doctor.NoDockerSocket(ctx, d.options.Runner, d.options.Sandbox))
	for _, check := range d.guardChecks() {
		if check.Name == "memory guard" { // Its detail is a reading that has since gone stale.
			memory := d.options.Guard.Memory()
			check.Detail = d.options.Names.Sprintf("Commands are kept within %s, the limit of %s.", resources.Size(memory.Limit), memory.LimitedBy)
		}
		if check.Name != "kernel kill reports" {
			list = append(list, doctor.Check(check))
		}
	}
	add("checkpoints", d.options.History != nil, "Changes to files and to git's state can be undone, except pushes and those in ignored folders.",
		"They are off, so nothing can be undone. Remove --checkpoints=false.")
	writeErr := d.options.Log.WriteError()
	add("audit log", writeErr == nil, "Every call is recorded, within "+units.BytesSize(audit.MaxSize)+". Read it with `bulkhead log`.",
		fmt.Sprintf("It cannot be written: %v.", writeErr))
	return list
}
