import type * as ES from "estree";
import { Kind } from "../analysis.js";
import { childrenOf, ExpressionWalker, FlowRecord, isFunction, type Maybe } from "./expressions.js";

/** The bit of `bound` that marks a path that has jumped away. */
const JUMPED = 1n;

/** What holds after either of two paths. */
function join(one: bigint, other: bigint): bigint {
  if ((one ^ other) & JUMPED) return one & JUMPED ? other : one;
  return one & other;
}

const unexported = (node: ES.Node): ES.Node =>
  node.type === "ExportNamedDeclaration" || node.type === "ExportDefaultDeclaration"
    ? ((node.declaration as ES.Node | null) ?? node)
    : node;

const isHoisted = (node: ES.Node): boolean => ["FunctionDeclaration", "ImportDeclaration"].includes(node.type);

/** Walks statements along their paths, and cuts the top level into flows. */
export class Walker extends ExpressionWalker {
  readonly flows: FlowRecord[] = [];
  #sloppy = true;

  program({ body }: ES.Program): this {
    this.#sloppy = !body.some(
      (node) => /^(Im|Ex)port/.test(node.type) || ("directive" in node && node.directive === "use strict"),
    );
    const statements = body.map(unexported);
    for (const statement of [...statements.filter(isHoisted), ...statements.filter((node) => !isHoisted(node))]) {
      const simple = /^(ExpressionStatement|(Variable|Class|Function|Import)Declaration)$/.test(statement.type);
      this.nested = simple ? 0 : 1;
      this.visit(statement);
      this.nested = 0;
      this.#cut();
    }
    return this;
  }

  #cut(): void {
    const flow = this.flow;
    if (this.uses !== flow) this.held = [];
    if (this.uses !== flow || this.nested) return;
    for (const name of this.held) if (name) flow.sources.add(name);
    flow.settle();
    flow.code?.settle();
    if (flow.reads.size || flow.writes.size || flow.code || flow.dynamic) this.flows.push(flow);
    const unsettled = this.flows.at(-1) === flow ? flow.writes : flow.settled;
    this.uses = this.flow = new FlowRecord();
    this.flow.settled = [...unsettled].filter((name) => this.isBound(name));
    this.flow.bound = this.bound;
    this.held = [];
  }

  #either(one: Maybe, other: Maybe): void {
    const before = this.bound;
    this.visit(one);
    const taken = this.bound;
    this.bound = before;
    this.visit(other);
    this.bound = join(taken, this.bound);
  }

  protected visit(node: Maybe): void {
    if (!node) return;
    switch (node.type) {
      case "Identifier":
      case "MemberExpression":
      case "ThisExpression":
      case "Super":
        this.load(node);
        break;
      case "Literal":
        if ("regex" in node) this.makes(Kind.OPAQUE);
        break;
      case "AssignmentExpression":
        this.assignment(node);
        break;
      case "UpdateExpression":
        this.visit(node.argument);
        this.assign(node.argument);
        break;
      case "UnaryExpression":
        if (node.operator === "delete") this.#delete(node.argument);
        else this.inspect([node.argument]);
        break;
      case "BinaryExpression": {
        // Down the left side by a loop, so that a long sum needs no recursion. The result is a primitive.
        const operands: ES.Node[] = [];
        let left: ES.Node = node;
        for (; left.type === "BinaryExpression"; left = left.left) operands.push(left.right);
        this.inspect([left, ...operands.reverse()]);
        break;
      }
      case "TemplateLiteral":
        this.inspect(node.expressions);
        break;
      case "TaggedTemplateExpression":
        this.call({ type: "CallExpression", callee: node.tag, arguments: node.quasi.expressions, optional: false });
        break;
      case "LogicalExpression":
        this.visit(node.left);
        this.maybe(() => this.visit(node.right));
        break;
      case "ChainExpression":
        this.maybe(() => this.visit(node.expression));
        break;
      case "ConditionalExpression":
      case "IfStatement":
        this.inspect([node.test]);
        this.#either(node.consequent, node.alternate);
        break;
      case "CallExpression":
      case "NewExpression":
        this.call(node);
        break;
      case "ImportExpression":
        this.#children(node);
        this.imports(node.source.type === "Literal" ? node.source.value : "");
        break;
      case "SpreadElement":
      case "YieldExpression":
        this.iterate(node.argument);
        break;
      case "ArrayExpression":
      case "ObjectExpression":
        this.makes(Kind.DATA);
        this.#children(node);
        break;
      case "Property":
      case "MethodDefinition":
        if (node.computed) this.inspect([node.key]);
        if (!isFunction(node.value)) this.visit(node.value);
        else {
          this.#function(node.value, node.kind === "get");
          // An object with methods of its own is no plain container, whatever they are called.
          this.makes(Kind.OPAQUE);
        }
        break;
      case "FunctionExpression":
      case "ArrowFunctionExpression":
        this.#function(node);
        break;
      case "ClassDeclaration":
      case "ClassExpression":
        this.#class(node);
        break;
      default:
        this.#statement(node);
    }
  }

  #statement(node: ES.Node): void {
    switch (node.type) {
      case "FunctionDeclaration": {
        this.#function(node);
        const name = node.id && this.globalName(node.id);
        if (name) this.bind(name);
        // In sloppy mode, a function declared in a top-level block is a global too.
        else if (node.id && this.uses === this.flow && this.#sloppy) this.maybe(() => this.bind(node.id.name));
        this.#markPlain(Boolean(name));
        break;
      }
      case "VariableDeclaration":
        for (const { id, init } of node.declarations) {
          this.visit(init);
          // `var x;` keeps the value that x has.
          if (init || node.kind !== "var") this.assign(id);
          else this.maybe(() => this.assign(id));
          this.#markPlain(id.type === "Identifier" && isFunction(init));
          this.#cut();
        }
        break;
      case "ImportDeclaration":
        this.imports(node.source.value);
        for (const { local } of node.specifiers) this.bind(local.name);
        break;
      case "ExpressionStatement": {
        const { expression: value } = node;
        this.visit(value);
        const assigns = value.type === "AssignmentExpression" && value.left.type === "Identifier";
        this.#markPlain(assigns && isFunction(value.right));
        this.#cut();
        break;
      }
      case "ForStatement":
      case "WhileStatement":
        if (node.type === "ForStatement") this.visit(node.init);
        this.inspect([node.test]);
        this.maybe(() => this.visit(node.body));
        if (node.type === "ForStatement") this.maybe(() => this.visit(node.update));
        break;
      case "ForInStatement":
      case "ForOfStatement":
        this.iterate(node.right);
        this.maybe(() => {
          this.assign(node.left.type === "VariableDeclaration" ? node.left.declarations[0]?.id : node.left);
          this.visit(node.body);
        });
        break;
      case "DoWhileStatement":
      case "LabeledStatement":
        // A `break` or `continue` may skip any part of the body.
        this.maybe(() => this.visit(node.body));
        if (node.type === "DoWhileStatement") this.maybe(() => this.visit(node.test));
        break;
      case "SwitchStatement":
        this.visit(node.discriminant);
        for (const clause of node.cases) {
          this.maybe(() => this.visit(clause.test));
          this.maybe(() => clause.consequent.forEach(this.visit, this));
        }
        break;
      case "TryStatement": {
        const start = this.bound;
        if (node.handler) this.#either(node.block, node.handler);
        else this.visit(node.block);
        const finished = this.bound;
        this.bound = start;
        this.visit(node.finalizer);
        this.bound |= finished;
        break;
      }
      case "CatchClause":
        this.makes(Kind.OPAQUE);
        this.assign(node.param);
        this.visit(node.body);
        break;
      case "WithStatement":
        // Any name in the body may be a property of the object.
        this.visit(node.object);
        this.uses.mutatesLocal = true;
        this.maybe(() => this.visit(node.body));
        break;
      case "BreakStatement":
      case "ContinueStatement":
      case "ReturnStatement":
      case "ThrowStatement":
        this.#children(node);
        this.bound |= JUMPED;
        break;
      default:
        this.#children(node);
    }
  }

  #children(node: ES.Node): void {
    for (const child of childrenOf(node)) this.visit(child);
  }

  #markPlain(plain: boolean): void {
    if (this.uses === this.flow && !this.nested && !this.receivers) this.flow.plain = plain;
  }

  #delete(target: ES.Node): void {
    const name = this.globalName(target);
    if (name === undefined) {
      this.maybe(() => this.assign(target.type === "ChainExpression" ? target.expression : target));
      return;
    }
    this.inspect([target]);
    this.maybe(() => this.bind(name));
    if (this.uses === this.flow) this.deletes.add(name);
  }

  #function(node: ES.Function, implicit = false): void {
    const own = node.type === "ArrowFunctionExpression" ? 0 : 1;
    this.receivers += own;
    this.defer(() => {
      for (const parameter of node.params) this.assign(parameter);
      this.visit(node.body);
    }, implicit);
    this.receivers -= own;
  }

  #class(node: ES.Class): void {
    this.visit(node.superClass);
    let plain = true;
    this.receivers++;
    this.nested++;
    for (const member of node.body.body) {
      if (member.type === "PropertyDefinition") {
        if (member.computed) this.inspect([member.key]);
        if (member.static) this.visit(member.value);
        else this.defer(() => this.visit(member.value));
        plain &&= !member.static || !member.value || member.value.type === "Literal";
      } else {
        this.visit(member);
        plain &&= member.type !== "StaticBlock";
      }
      plain &&= !("computed" in member && member.computed && childrenOf(member.key).some(isFunction));
    }
    this.receivers--;
    this.nested--;
    this.makes(Kind.OPAQUE);
    if (node.type !== "ClassDeclaration" || !node.id) return;
    const name = this.globalName(node.id);
    if (name === undefined) return;
    this.bind(name);
    // Extending a class calls none of the new one's methods.
    this.flow.plain = plain && (!node.superClass || node.superClass.type === "Identifier");
  }
}
