import type { ContentBlock } from "@modelcontextprotocol/sdk/types.js";
import type { ToolFile } from "../../../definition/tool.js";
import { isText } from "../../agents/files.js";
import type { Redactor } from "../../redactor.js";

/** Returns the files that a reply's blocks other than text stand for. A link becomes a text file with its address. */
export function filesIn(content: ContentBlock[], redactor: Redactor): ToolFile[] {
  return content.flatMap((block): ToolFile[] => {
    if (block.type === "text") return [];
    if (block.type === "image" || block.type === "audio") return [{ mediaType: block.mimeType, data: block.data }];
    if (block.type === "resource_link") {
      const lines = [block.description && `# ${block.description}`, block.uri].filter(Boolean);
      return [{ mediaType: "text/uri-list", data: Buffer.from(lines.join("\n")), name: block.name }];
    }
    const { resource } = block;
    const { uri: name, mimeType: mediaType = "application/octet-stream" } = resource;
    if ("text" in resource) {
      return [{ mediaType: isText(mediaType) ? mediaType : "text/plain", data: Buffer.from(resource.text), name }];
    }
    if (!isText(mediaType)) return [{ mediaType, data: resource.blob, name }];
    // Base64 has hidden any secret from the masking of the reply.
    const text = redactor.mask(Buffer.from(resource.blob, "base64").toString());
    return [{ mediaType, data: Buffer.from(text), name }];
  });
}
