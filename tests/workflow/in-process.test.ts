import { workflowSuite } from "./suite.js";

workflowSuite(() => undefined);
