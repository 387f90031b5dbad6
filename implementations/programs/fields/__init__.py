"""The arguments of a call as the fields of a request.

They go as they are, unless the family has a module of its name here, with
`fields(operator, named, shape)`. That raises Refused for a call that fields cannot express.
Where a forward operator has several results, `forms` takes the same and describes each of them.
"""
