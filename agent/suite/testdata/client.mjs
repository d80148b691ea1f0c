// Makes the calls in its first argument of the larb that the other arguments start.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [calls, ...args] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" });
await client.connect(new StdioClientTransport({ command: "larb", args, env: process.env }));
const tools = (await client.listTools()).tools.map((tool) => tool.name);
const results = [];
for (const call of JSON.parse(calls)) {
  const result = await client.callTool({ name: call.Name, arguments: JSON.parse(call.Input) });
  results.push((result.isError ? "error: " : "") + result.content[0].text);
}
await client.close();
console.log(JSON.stringify({ tools, results }));
