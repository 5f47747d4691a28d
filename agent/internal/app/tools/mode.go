package tools

import (
	"context"

	"bulkhead/internal/mcpserver"
)

type setModeArgs struct {
	Mode mcpserver.Mode `json:"mode" enum:"mcpAct,mcpPlan"`
}

// Mode declares get_mode and set_mode.
func Mode(mode *mcpserver.Switch) []mcpserver.Tool {
	get := mcpserver.Declare(mcpserver.Spec{
		Name:        "get_mode",
		Description: "Get the server's mode: mcpAct, or mcpPlan, in which tools that change anything are refused.",
	}, func(context.Context, *mcpserver.Call, struct{}) (mcpserver.Reply, error) {
		return mcpserver.JSON(struct {
			Mode mcpserver.Mode `json:"mode"`
		}{mode.Mode()})
	})

	set := mcpserver.Declare(mcpserver.Spec{
		Name:        "set_mode",
		Description: "Switch every client of this server to mcpPlan (read only) or mcpAct.",
		Effect:      mcpserver.Controls,
		Idempotent:  true,
	}, func(_ context.Context, call *mcpserver.Call, args setModeArgs) (mcpserver.Reply, error) {
		previous, err := mode.Set(args.Mode, call.Caller)
		if err != nil {
			return mcpserver.Reply{}, err
		}
		return mcpserver.JSON(struct {
			Previous mcpserver.Mode `json:"previousMode"`
			Current  mcpserver.Mode `json:"currentMode"`
		}{previous, args.Mode})
	})
	return []mcpserver.Tool{get, set}
}
