# The frame of the OpenAPI document, and the workers' calls. schema.py adds the members'.
openapi: 3.0.3
info:
  title: Crowdlink API
  version: "1"
  description: |
    **Members** send a token from [their account](/account/tokens) as `Authorization: Bearer TOKEN`. A call
    needs both the scope and one of the roles that it names. The scope `write` includes `read`, which includes
    `link`. **Workers** get their token from `join`.

    A list is `{"results", "next"}`: follow `next` until it is null. Long work replies 202 with a job.
    Offsets are Unicode code points, end excluded. An entity of null means that none of the knowledge base fits.
tags:
  - name: Projects
  - name: Loading
  - name: Jobs
  - name: Progress and forecast
  - name: Documents
  - name: Knowledge base
  - name: Workers and answers
  - name: Review
  - name: Training
  - name: Linking
  - name: OpenRefine and GERBIL
    description: These tools take only an address, so it holds the token, whose scope must be `link`.
  - name: Exports and releases
  - name: Members and links
  - name: Pay
  - name: Working
    description: The calls of the workers' page. Sending one again changes nothing.

paths:
  /api/v1/invitations/{code}/join:
    post:
      operationId: join
      tags: [Working]
      summary: Become a worker
      description: With `ahead`, the reply also holds the first state.
      security: [{}]
      parameters:
        - {name: code, in: path, required: true, schema: {type: string}, description: The end of the workers' link.}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                consent: {type: boolean, description: Needed where the project has a consent text.}
                ticket: {type: string, maxLength: 1000, description: From the page's address in a Prolific study.}
                ahead: &ahead {type: integer, minimum: 0, maximum: 2, description: Further tasks to lease.}
      responses:
        "200":
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [token, project, worker]
                properties: {token: {type: string}, project: {type: string}, worker: {type: string}}
        default: &error {$ref: "#/components/responses/Error"}

  /api/v1/projects/{slug}/next:
    post:
      operationId: next_task
      summary: Get a task
      description: Asking again gives the task already held, and renews its lease.
      <<: &working
        tags: [Working]
        security: [{worker: []}]
        parameters: [&slug {name: slug, in: path, required: true, schema: {type: string}}]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                <<: &turn
                  ahead: *ahead
                  have:
                    <<: &tasks {type: array, maxItems: 3, items: &id {type: integer, minimum: 1}}
                    description: Tasks that the client has. They come back as their id alone.
                  inbox: {type: boolean, description: Adds `messages` to the reply.}
                refresh:
                  <<: *tasks
                  description: Tasks not yet shown. Those from before the live run are replaced.
      responses: &state
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/WorkState"}}}
        default: *error

  /api/v1/projects/{slug}/answers:
    post:
      operationId: answer_task
      summary: Answer a task, and get the next
      <<: *working
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [task, outcome]
              properties:
                task: *id
                outcome: &outcome
                  type: string
                  enum: [entity, none, not_in_kb, unsure, bad_span]
                  description: "`none`: not among those shown. `not_in_kb`: searched for, and absent."
                entity: {type: string, nullable: true, description: Any of the knowledge base. Only with `entity`.}
                comment: {type: string, maxLength: 2000}
                more: {type: boolean, default: true, description: False takes no further task.}
                <<: *turn
      responses: *state

  /api/v1/projects/{slug}/undo:
    post:
      operationId: undo_answer
      summary: Take back the latest answer
      description: Not one of the qualification.
      <<: *working
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [task], properties: {task: *id, <<: *turn}}
      responses: *state

  /api/v1/projects/{slug}/leave:
    post: {operationId: leave, summary: Give back all tasks, <<: *working, responses: *state}

  /api/v1/projects/{slug}/withdraw:
    post: {operationId: withdraw, summary: Withdraw consent for good, <<: *working, responses: *state}

  /api/v1/projects/{slug}/search:
    get:
      operationId: search_as_worker
      summary: Search for up to 9 entities
      <<: *working
      parameters: [*slug, {name: q, in: query, required: true, schema: {type: string, maxLength: 2000}}]
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Found"}}}
        default: *error

  /api/v1/projects/{slug}/tasks/{task_id}/document:
    get:
      operationId: read_document
      summary: Read the whole document of a task that is not yet answered
      <<: *working
      parameters: [*slug, {name: task_id, in: path, required: true, schema: *id}]
      responses:
        "200":
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [before, mention, after]
                properties: &cut {before: {type: string}, mention: {type: string}, after: {type: string}}
        default: *error

  /api/v1/projects/{slug}/proposals:
    post:
      operationId: propose
      summary: Propose a fixed span, a missed mention or a new entity
      description: A new entity needs a `name`, and the others a `start` and an `end`.
      <<: *working
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [task, kind]
              properties:
                task: *id
                kind: {type: string, enum: [span, missed, entity]}
                start: {type: integer, minimum: 0}
                end: {type: integer, minimum: 0}
                name: {type: string, maxLength: 300}
                description: {type: string, maxLength: 1000}
      responses:
        "200":
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [proposal]
                properties:
                  proposal: {type: integer, nullable: true, description: Null if the span is a mention already.}
        default: *error

  /api/v1/projects/{slug}/messages:
    get:
      operationId: read_messages
      summary: Read one's messages and their replies
      <<: *working
      responses: &inbox
        "200":
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [messages]
                properties:
                  messages: &messages
                    type: array
                    items:
                      type: object
                      properties: {text: {type: string}, appeal: {type: boolean}, reply: {type: string}}
        default: *error
    post:
      operationId: send_message
      summary: Write to the requester, even when stopped
      <<: *working
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [text], properties: {text: {type: string, maxLength: 2000}}}
      responses: *inbox

components:
  securitySchemes:
    member: {type: http, scheme: bearer, description: A token from the account page or the `token` command.}
    worker: {type: http, scheme: bearer, description: The token that `join` gave.}

  responses:
    Error:
      description: An error. With 429 and 503, try again after the seconds in `Retry-After`.
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error:
                type: object
                required: [code, message]
                properties: {code: {type: string}, message: {type: string}}

  schemas:
    WorkState:
      type: object
      required: [state, answered, pay]
      properties:
        state:
          type: string
          enum: [task, wait, done, stopped, left]
          description: "`wait`: work may come. `done`: no mention needs, or may yet need, this worker's answer."
        answered: {type: integer, description: The worker's credited answers.}
        pay: {type: number, description: What each of them earns.}
        task: {$ref: "#/components/schemas/WorkTask"}
        ahead: {type: array, items: {$ref: "#/components/schemas/WorkTask"}}
        reason: {type: string, description: In English.}
        why:
          type: string
          description: |
            With `wait`: paused, preparing, held, weighing, training or freed. With `done`: finished, budget or
            archived. With `stopped`: careless, too_fast, blocked or withdrew.
        retry_after: {type: number, description: "With `wait`: seconds."}
        completion:
          type: object
          description: For a Prolific participant who has no task, unless they left early.
          properties: {code: {type: string}, url: {type: string}}
        saved:
          type: object
          description: What is stored, which after a repeat may differ from what was sent.
          properties:
            task: *id
            outcome: *outcome
            entity: {type: string, nullable: true}
            surplus: {type: boolean, description: It came late and the mention no longer needed it.}
            credited: {type: boolean}
            feedback:
              type: object
              description: After a qualification task.
              properties:
                right: {type: boolean, nullable: true}
                entity: {type: object, nullable: true}
                explanation: {type: string}
        messages: *messages

    WorkTask:
      type: object
      description: Nothing reveals a check or another worker's answer.
      required: [id]
      properties:
        id: *id
        document: {type: string}
        start: {type: integer}
        end: {type: integer}
        context:
          type: object
          properties: {<<: *cut, more_before: {type: boolean}, more_after: {type: boolean}}
        candidates: {type: array, description: In display order., items: {$ref: "#/components/schemas/Card"}}
        suggestion: {type: string, nullable: true}
        run: {type: integer, nullable: true, description: Whose suggestions these are.}
        qualification: {type: boolean}
