export { openStorage } from "../../storage/index.js";
export { collectGarbage } from "./collect-garbage.js";
