export { current } from "./exchange.js";
export { STAND_IN_URL } from "./standin.js";
