export { takeExternalTurn } from "./take-turn.js";
