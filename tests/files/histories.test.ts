import { otherWriter } from "./histories.js";

otherWriter(true, 4, 1);
otherWriter(false, 2, 1);
