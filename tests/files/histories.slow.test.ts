import { otherWriter } from "./histories.js";

otherWriter(true, 40, 2);
otherWriter(false, 20, 2);
