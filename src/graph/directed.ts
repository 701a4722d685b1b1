import { DirectedGraph } from "graphology";
import type { Attributes } from "graphology-types";

export type EdgeAttributes = {
  /** The variables that flow along it, sorted. */
  variables: string[];
  /** Added by `addEdge`. */
  manual: boolean;
};

export type StepGraph<Node extends Attributes> = DirectedGraph<Node, EdgeAttributes>;

export const emptyGraph = <Node extends Attributes>(): StepGraph<Node> => new DirectedGraph();

/** graphology calls this method on a node's neighbours, so no node can have its name. */
export const RESERVED_ID = "hasOwnProperty";
const BARE = Object.create(null, { [RESERVED_ID]: { value: Object.prototype.hasOwnProperty } });

/** graphology keeps a node's neighbours in plain objects, where an id such as `constructor` seems to be there already. */
export function addNode<Node extends Attributes>(graph: StepGraph<Node>, id: string, attributes: Node): void {
  graph.addNode(id, attributes);
  const data = (graph as unknown as { _nodes: Map<string, object> })._nodes.get(id) as object;
  Object.assign(data, { in: Object.create(BARE), out: Object.create(BARE) });
}
