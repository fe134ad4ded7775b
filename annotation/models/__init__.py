from annotation.models import audit, feedback, members, paying, releases, remote, staging, tokens
from annotation.models.corpus import Concern, Document, Mention, Source
from annotation.models.jobs import Job, JobWorker
from annotation.models.knowledge import Entity, KnowledgeBase
from annotation.models.projects import Invitation, Membership, Project, Role
from annotation.models.work import Answer, Purpose, Task, Worker

__all__ = [
    "Answer",
    "Concern",
    "Document",
    "Entity",
    "Invitation",
    "Job",
    "JobWorker",
    "KnowledgeBase",
    "Membership",
    "Mention",
    "Project",
    "Purpose",
    "Role",
    "Source",
    "Task",
    "Worker",
    "audit",
    "feedback",
    "members",
    "paying",
    "releases",
    "remote",
    "staging",
    "tokens",
]
