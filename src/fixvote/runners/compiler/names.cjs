// For each member, key, outer name and string in some lines, the others whose type would do in its place.
"use strict";

function fittingNames(ts, checker, source, [firstLine, lastLine]) {
  const found = new Map();
  const lineOf = (position) => source.getLineAndCharacterOfPosition(position).line + 1;
  const isInside = (node) => lineOf(node.getStart()) >= firstLine && lineOf(node.end) <= lastLine;
  const isOpen = (type) => type.flags & (ts.TypeFlags.Any | ts.TypeFlags.Unknown | ts.TypeFlags.TypeParameter);
  const signaturesOf = (type) => checker.getNonNullableType(type).getCallSignatures();

  // What the code around a value needs. One that is thrown away may be anything.
  function wantedAt(node) {
    if (ts.isExpressionStatement(node.parent)) return undefined;
    const types = [checker.getContextualType(node), checker.getTypeAtLocation(node)];
    const type = types.find((each) => each && !isOpen(each));
    return type && (type === types[0] ? type : checker.getBaseTypeOfLiteralType(type));
  }

  const gives = (type, wanted) => !wanted || isOpen(type) || checker.isTypeAssignableTo(type, wanted);

  function takes(signature, call) {
    const { parameters, minArgumentCount, typeParameters } = signature;
    const hasRest = signature.declaration && ts.hasRestParameter(signature.declaration);
    const count = call.arguments.length;
    if (count < minArgumentCount || (count > parameters.length && !hasRest)) return false;
    const plain = call.arguments.slice(0, hasRest ? parameters.length - 1 : count);
    return plain.every((argument, place) => {
      const given = checker.getTypeAtLocation(argument);
      const wanted = checker.getTypeOfSymbolAtLocation(parameters[place], call);
      // A callback gets its type from the call, and a generic one is not known before it is made.
      const isCallback = signaturesOf(given).length > 0;
      if (isCallback || signaturesOf(wanted).length) return isCallback && signaturesOf(wanted).length > 0;
      return typeParameters || gives(given, wanted);
    });
  }

  function fits(symbol, node) {
    const type = checker.getTypeOfSymbolAtLocation(symbol, node);
    const call = node.parent;
    if (ts.isCallExpression(call) && call.expression === node) {
      const wanted = wantedAt(call);
      return signaturesOf(type).some((each) => takes(each, call) && gives(each.getReturnType(), wanted));
    }
    const wanted = wantedAt(node);
    return wanted ? gives(type, wanted) : !signaturesOf(type).length;
  }

  const ownNames = checker
    .getSymbolsInScope(source, ts.SymbolFlags.Value | ts.SymbolFlags.Alias)
    .filter((symbol) => (symbol.declarations || []).some((each) => each.getSourceFile() === source));

  function membersFor(node) {
    const owner = checker.getNonNullableType(checker.getTypeAtLocation(node.expression));
    const members = checker.getPropertiesOfType(checker.getApparentType(owner));
    return members.filter(({ name }) => /^[\w$]+$/.test(name) && checker.isValidPropertyAccess(node, name));
  }

  // With a wrong key a call matches none of its overloads, so each of them is asked.
  function keysFor(object) {
    const call = object.parent;
    const place = ts.isCallExpression(call) ? call.arguments.indexOf(object) : -1;
    const overloads = place < 0 ? [] : signaturesOf(checker.getTypeAtLocation(call.expression));
    const parameters = overloads.map((each) => each.parameters[place]).filter(Boolean);
    const types = parameters.map((each) => checker.getTypeOfSymbolAtLocation(each, call));
    const given = object.properties.map(({ name }) => name && name.getText());
    return [checker.getContextualType(object), ...types]
      .flatMap((type) => (!type ? [] : type.isUnion() ? type.types : [type]))
      .filter((type) => type.flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection))
      .flatMap((type) => checker.getPropertiesOfType(type).map(({ name }) => name))
      .filter((name) => /^[\w$]+$/.test(name) && !given.includes(name));
  }

  function casesFor(node) {
    const { parent } = node;
    const other = ts.isBinaryExpression(parent) ? parent.left : ts.isCaseClause(parent) && parent.parent.parent.expression;
    const type = checker.getContextualType(node) || (other && checker.getTypeAtLocation(other));
    const quote = node.getText()[0];
    const cases = type && type.isUnion() ? type.types.filter((each) => each.isStringLiteral()) : [];
    return cases.filter(({ value }) => !/['"\\\n]/.test(value)).map(({ value }) => quote + value + quote);
  }

  function note(node, names) {
    const old = node.getText();
    const others = names.filter((name) => name !== old);
    if (others.length) found.set(old, [...new Set([...(found.get(old) || []), ...others])]);
  }

  function visit(node) {
    if (lineOf(node.end) < firstLine || lineOf(node.getStart()) > lastLine || ts.isTypeNode(node)) return;
    const fitting = (symbols) => symbols.filter((each) => fits(each, node)).map((each) => each.name);
    if (ts.isPropertyAccessExpression(node)) {
      note(node.name, fitting(membersFor(node)));
    } else if (ts.isPropertyAssignment(node) && ts.isIdentifier(node.name)) {
      note(node.name, keysFor(node.parent));
    } else if (ts.isStringLiteral(node)) {
      note(node, casesFor(node));
    } else if (ts.isIdentifier(node) && node.parent.name !== node && isInside(node)) {
      const symbol = checker.getSymbolAtLocation(node);
      if (!symbol || ownNames.some((each) => each.name === symbol.name)) note(node, fitting(ownNames));
    }
    ts.forEachChild(node, visit);
  }

  ts.forEachChild(source, visit);
  return Object.fromEntries(found);
}

module.exports = { fittingNames };
