import { brokerSuite } from "./broker-suite.js";

brokerSuite("redis");
