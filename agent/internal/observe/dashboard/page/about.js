// The panels that do not change while the agent runs: its protections, and how to connect to it.

import { byId, byIdAs, element, setText, setTextWithCode, toast } from "./dom.js";
import { capitalize } from "./format.js";

/** @import { About, Snippet } from "./agent.js" */

/** @type {Record<string, string>} */
const clientNames = {
  "claude-code": "Claude Code",
  "claude-desktop": "Claude Desktop",
  vscode: "VS Code",
  cursor: "Cursor",
  codex: "Codex",
  gemini: "Gemini CLI",
};

export class AboutPanels {
  /** @type {Snippet[]} */
  snippets = [];
  client = byIdAs("client", HTMLSelectElement);
  token = /\/t\/([^/]+)\/$/.exec(location.pathname)?.[1];

  constructor() {
    this.client.addEventListener("change", () => this.showSnippet(false));
    byId("copy").addEventListener("click", () => this.copy());
  }

  /** @param {About} about */
  update({ version, roots, protections, snippets }) {
    setText(byId("workspace"), roots.join("  "));
    setText(byId("version"), `Bulkhead ${version}`);
    document.title = `${roots[0]?.split("/").at(-1) || "/"} · Bulkhead`;

    setText(byId("protection-count"), `${protections.filter(({ holds }) => holds).length} of ${protections.length} in force`);
    const items = protections.map(({ name, holds, detail }) => {
      const badge = element("span", holds ? "badge good" : "badge warn", holds ? "in force" : "not in force");
      const why = element("p", "quiet");
      setTextWithCode(why, detail);
      const details = element("details", "", element("summary", "", element("span", "name", name), badge), why);
      details.open = !holds;
      return element("li", "", details);
    });
    byId("protections").replaceChildren(...items);

    this.snippets = snippets;
    const chosen = Math.max(0, this.client.selectedIndex);
    this.client.replaceChildren(...snippets.map(({ client }) => new Option(clientNames[client] ?? client, client)));
    this.client.selectedIndex = chosen;
    this.showSnippet(false);
  }

  get snippet() {
    return this.snippets[this.client.selectedIndex] ?? { client: "", where: "", text: "" };
  }

  /**
   * Shows the chosen client's configuration. The token is normally masked, because screens get shared.
   * @param {boolean} withToken
   */
  showSnippet(withToken) {
    const { where, text } = this.snippet;
    setText(byId("snippet-where"), text ? `${where}:` : capitalize(where));
    setText(byId("snippet"), this.token && !withToken ? text.replaceAll(`/t/${this.token}/`, "/t/••••••••/") : text);
    setText(byId("copy-note"), this.token ? "The copy includes the token." : "");
    byId("copy-row").hidden = text === "";
  }

  async copy() {
    try {
      await navigator.clipboard.writeText(this.snippet.text);
      toast("Copied.");
    } catch {
      // An editor's frame may deny the clipboard.
      this.showSnippet(true);
      getSelection()?.selectAllChildren(byId("snippet"));
      toast("The browser would not copy it. It is selected: press Ctrl+C or ⌘C.");
    }
  }
}
