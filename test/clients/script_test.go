package clients_test

import (
	"encoding/json"
	"slices"

	"bulkhead/test/rig"
)

// scripted is one entry of the mock model's script.
type scripted struct {
	Name      string          `json:"name"`
	Namespace string          `json:"namespace,omitempty"`
	Input     json.RawMessage `json:"input"`
	Prompt    string          `json:"prompt"`
}

// The mock tells a conversation from a sub-agent's by these prompts.
const mainPrompt, subPrompt = "MAIN-TASK", "SUB-TASK"

func encode[T any](value T) json.RawMessage {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}

func calling(name string, input rig.Args) scripted {
	return scripted{Name: name, Input: encode(input), Prompt: mainPrompt}
}

func bashCall(command string) scripted { return calling("Bash", rig.Args{"command": command}) }

// codexScript is a call to Codex's exec tool, through which its newer models reach all others.
func codexScript(expression string) scripted {
	return scripted{Name: "exec", Input: encode("text(await " + expression + ")"), Prompt: mainPrompt}
}

// alsoInSubAgent returns the calls, then those that start a sub-agent, then the calls again as that sub-agent's.
func alsoInSubAgent(calls []scripted, start ...scripted) []scripted {
	inside := slices.Clone(calls)
	for i := range inside {
		inside[i].Prompt = subPrompt
	}
	return slices.Concat(calls, start, inside)
}
