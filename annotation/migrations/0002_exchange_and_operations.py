import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('annotation', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='RemoteHost',
            fields=[
                ('name', models.CharField(max_length=300, primary_key=True, serialize=False)),
                ('free_at', models.DateTimeField()),
                ('trouble', models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name='RemoteReply',
            fields=[
                ('key', models.CharField(max_length=64, primary_key=True, serialize=False)),
                ('reply', models.TextField()),
                ('fetched', models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.AddField(
            model_name='knowledgebase',
            name='address',
            field=models.TextField(blank=True, default=''),
        ),
        migrations.AddField(
            model_name='knowledgebase',
            name='language',
            field=models.CharField(blank=True, default='', max_length=35),
        ),
        migrations.AddField(
            model_name='project',
            name='has_merges',
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name='project',
            name='swept_answer',
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name='worker',
            name='imported',
            field=models.IntegerField(default=0),
        ),
        migrations.AlterField(
            model_name='job',
            name='kind',
            field=models.CharField(choices=[('load', 'Upload'), ('settle', 'Consensus'), ('train', 'Training'), ('simulate', 'Simulation'), ('export', 'Export'), ('release', 'Release'), ('import', 'Import'), ('delete', 'Deletion')], max_length=8),
        ),
        migrations.AlterField(
            model_name='task',
            name='purpose',
            field=models.CharField(choices=[('label', 'Label'), ('audit', 'Audit'), ('check', 'Check'), ('qualification', 'Qualification'), ('imported', 'Imported')], max_length=13),
        ),
        migrations.CreateModel(
            name='Token',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('scope', models.CharField(choices=[('link', 'Link: use the linker and look up entities'), ('read', 'Read: also read and export the data'), ('write', 'Write: all that your role allows')], max_length=5)),
                ('name', models.CharField(blank=True, max_length=100)),
                ('digest', models.CharField(max_length=64, unique=True)),
                ('opening', models.CharField(max_length=10)),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('expires', models.DateTimeField(null=True)),
                ('last_used', models.DateTimeField(null=True)),
                ('project', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='annotation.project')),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='api_tokens', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='Merge',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('old', models.TextField()),
                ('new', models.TextField()),
                ('kb', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='merges', to='annotation.knowledgebase')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('kb', 'old'), name='one_merge_an_id')],
            },
        ),
        migrations.CreateModel(
            name='Release',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=40)),
                ('notes', models.TextField(blank=True)),
                ('options', models.JSONField()),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('mentions', models.IntegerField()),
                ('omissions', models.JSONField()),
                ('stored', models.CharField(max_length=100)),
                ('size', models.BigIntegerField()),
                ('sha256', models.CharField(max_length=64)),
                ('checksums', models.JSONField()),
                ('last_answer', models.BigIntegerField()),
                ('withdrawals', models.IntegerField()),
                ('project', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='releases', to='annotation.project')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('project', 'name'), name='one_release_a_name')],
            },
        ),
    ]
