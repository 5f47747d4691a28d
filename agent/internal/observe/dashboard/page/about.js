// What stays the same while the agent runs: its protections, and how to connect to it.

import { explain, find, make, part, toast, write } from "./dom.js";
import { sentence } from "./words.js";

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
  client = find("client", HTMLSelectElement);
  token = /\/t\/([^/]+)\/$/.exec(location.pathname)?.[1];

  constructor() {
    this.client.addEventListener("change", () => this.showSnippet(false));
    part("copy").addEventListener("click", () => this.copy());
  }

  /** @param {About} about */
  update({ version, roots, protections, snippets }) {
    write(part("workspace"), roots.join("  "));
    write(part("version"), `Bulkhead ${version}`);
    document.title = `${roots[0]?.split("/").at(-1) || "/"} · Bulkhead`;

    write(part("protection-count"), `${protections.filter(({ holds }) => holds).length} of ${protections.length} in force`);
    const items = protections.map(({ name, holds, detail }) => {
      const badge = make("span", holds ? "badge good" : "badge warn", holds ? "in force" : "not in force");
      const why = make("p", "quiet");
      explain(why, detail);
      const details = make("details", "", make("summary", "", make("span", "name", name), badge), why);
      details.open = !holds;
      return make("li", "", details);
    });
    part("protections").replaceChildren(...items);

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
   * The token is masked, since screens get shared.
   * @param {boolean} withToken
   */
  showSnippet(withToken) {
    const { where, text } = this.snippet;
    write(part("snippet-where"), text ? `${where}:` : sentence(where));
    write(part("snippet"), this.token && !withToken ? text.replaceAll(`/t/${this.token}/`, "/t/••••••••/") : text);
    write(part("copy-note"), this.token ? "The copy includes the token." : "");
    part("copy-row").hidden = text === "";
  }

  async copy() {
    try {
      await navigator.clipboard.writeText(this.snippet.text);
      toast("Copied.");
    } catch {
      // An editor's frame may deny the clipboard.
      this.showSnippet(true);
      getSelection()?.selectAllChildren(part("snippet"));
      toast("The browser would not copy it. It is selected: press Ctrl+C or ⌘C.");
    }
  }
}
